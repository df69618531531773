from flatrank.cli import main

main()
