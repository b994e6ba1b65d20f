"""The tuned CPU path: the heavy layers in 8-bit integers, on ONNX Runtime."""
