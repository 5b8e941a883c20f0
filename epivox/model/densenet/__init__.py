"""This package scores segments of sound with a DenseNet, alone or beside a speech encoder."""
