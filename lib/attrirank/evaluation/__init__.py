"""Measures answers and rankings, and says how sure each difference is."""
