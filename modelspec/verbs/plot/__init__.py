"""`plot`: `menus` says which kinds suit a subject, and the other modules turn rows and fits into charts."""
