"""From a model to checked draws: the methods, and the two engines that they run on."""
