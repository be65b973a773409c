"""`python -m saliency_torch.cli`."""

from saliency_torch.cli import main

if __name__ == "__main__":
    main()
