from ctxmix_qubo.cli.main import main

raise SystemExit(main())
