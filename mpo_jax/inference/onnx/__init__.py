"""Translates a JAX function of one example into an ONNX graph of a batch."""
