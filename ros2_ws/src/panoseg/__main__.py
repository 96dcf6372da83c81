from panoseg.cli.main import main

main()
