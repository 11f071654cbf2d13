from spec_metrics.cli.main import main

main()
