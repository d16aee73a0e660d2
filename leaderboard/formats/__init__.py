"""One reader for each upload format. All give a `Run`, or raise a `Refusal`."""
