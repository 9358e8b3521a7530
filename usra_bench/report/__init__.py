"""Reports on a results folder.

`results` reads the scores, `views` turn them into the tables and charts of `model`, and one module for
each format draws those. Nothing here loads torch, MuJoCo or a plugin.
"""
