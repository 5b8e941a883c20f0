"""The three-task method has an SVM for each pair of classes and task, and two rounds of voting."""
