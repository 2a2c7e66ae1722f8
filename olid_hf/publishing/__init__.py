"""Cards, the results page, the Hub and ONNX."""
