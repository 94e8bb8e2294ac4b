"""A pretrained sentence encoder as a feature block, without scikit-learn, Numba or PyTorch."""
