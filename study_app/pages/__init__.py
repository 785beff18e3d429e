"""Page types. Each is one module here with a template of the same name: see `base.PageType`."""
