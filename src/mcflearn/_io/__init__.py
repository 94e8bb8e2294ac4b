"""Reading and writing: data files, model files and ONNX."""
