"""Whole documents. A reader turns a format into blocks, and the habits of courts and drafters make passages of them."""
