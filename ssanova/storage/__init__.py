"""Fits as files of JSON and arrays. Models import `writing`, and `reading` imports them."""
