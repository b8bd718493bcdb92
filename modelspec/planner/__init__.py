"""From a spec to a method, and the modifiers that apply to every method from outside."""
