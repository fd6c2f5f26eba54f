from docval.cli import main

main()
