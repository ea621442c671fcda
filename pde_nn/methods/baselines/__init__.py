"""The methods that PDE+ is compared with."""
