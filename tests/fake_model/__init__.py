"""A scripted model behind both wire protocols, and a real small one."""
