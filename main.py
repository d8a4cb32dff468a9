"""The command line. `python main.py --help` lists the commands."""

from mpo_jax.cli.main import main

if __name__ == "__main__":
    main()
