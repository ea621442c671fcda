"""The methods that PDE+ is compared with.

On vectors, noise and radii are in the data's own units. Noise2Net and NFM act on standardised
images in their authors' code; here their input noise is multiplied by the same deviations, 0.225
and 0.25, to be as strong in pixels. EnResNet's own networks are pre-activation ResNet-20s, and its
script also trains adversarially; here it is built from the ResNet that is named.
"""
