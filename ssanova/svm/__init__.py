"""The multicategory support vector machine of Lee, Lin and Wahba, on arrays."""
