"""The potential support vector machine (P-SVM), to classify, regress and select features."""
