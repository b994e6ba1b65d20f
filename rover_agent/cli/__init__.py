"""The rover-agent command."""
