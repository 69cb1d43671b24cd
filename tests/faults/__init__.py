"""A seeded fault suite. A round puts one fault into one small run, and its seed decides which, where and when."""
