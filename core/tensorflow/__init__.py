"""Takes TensorFlow and Keras files, through an optional install that is kept apart from the rest."""
