__version__ = "0.1.0"
# Raise it with any change to the messages of a worker or a station, or to a record that they hold.
PROTOCOL = 7
