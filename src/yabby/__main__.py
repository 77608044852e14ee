from yabby.cli import main

main()
