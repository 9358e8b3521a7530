"""The built-in components and methods, registered through the same hooks as anyone's."""
