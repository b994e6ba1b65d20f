"""The learned Link, Sift and Weave plug-in around a vision-language model."""
