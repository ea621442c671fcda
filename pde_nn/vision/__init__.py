"""Changes to images: those that training draws, and those that testing applies."""
