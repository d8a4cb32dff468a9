"""Trained models at work: loading, predicting, streams and ONNX."""
