"""The functions behind the commands that choose, train and survey runs."""
