"""The page of `rover-agent ui`. It uses only what `rover_agent` itself exports."""
