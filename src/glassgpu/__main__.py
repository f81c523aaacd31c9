from glassgpu.cli import main

main()
