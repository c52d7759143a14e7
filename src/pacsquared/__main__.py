"""`python -m pacsquared` is the `pacsquared` command."""

from pacsquared.cli import main

if __name__ == "__main__":
    main()
