"""Fast implementations of BERT and DeBERTa that need no padding."""
