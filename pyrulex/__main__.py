from pyrulex.cli import run

run()
