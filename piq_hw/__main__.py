from piq_hw.cli import main

main()
