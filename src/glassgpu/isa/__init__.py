"""IR to scalar machine code in the manner of NVIDIA's, and that code to text and back."""
