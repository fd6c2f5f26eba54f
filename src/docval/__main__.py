from docval.frontends.cli import main

main()
