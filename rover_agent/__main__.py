from rover_agent.cli.app import main

main()
