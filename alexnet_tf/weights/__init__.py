"""Other people's AlexNet weights, as ordinary runs."""
