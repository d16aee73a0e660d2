"""Code that runs inside a task's image, on its own Python: 3.8 or later, standard library only.

`builder` and `runner` are each process 1 of a container. They are loaded before any of a solution's
code runs, and can be neither signalled nor traced from inside, so what they say can be believed.
"""
