"""What benchmarks/speed.py times. Each module has `measure(data, folder, earlier)`."""
