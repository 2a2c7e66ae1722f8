"""Pretrained word vectors and encoders."""
