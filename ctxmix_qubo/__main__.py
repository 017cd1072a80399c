from ctxmix_qubo.cli.main import run

run()
