"""`python -m pde_nn`, which is the form that `torchrun` launches."""

from pde_nn.cli import main

if __name__ == "__main__":
    main()
