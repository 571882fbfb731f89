from skilled.cli import main

main()
