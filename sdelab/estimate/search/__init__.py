"""How `fit` finds the highest peak of a likelihood with no help. `strategy` tells the story."""
