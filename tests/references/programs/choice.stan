// A choice among three options, whose scores are linear in the parameters.
functions {
  #include priors.stanfunctions
}
data {
  int N, P;
  array[3] matrix[N, P] X;
  matrix[N, 3] counts;
  array[P] int code;
  vector[P] a, b, lowest, highest;
}
parameters {
  vector<lower=lowest, upper=highest>[P] theta;
}
model {
  matrix[N, 3] scores;
  for (k in 1:3) scores[:, k] = X[k] * theta;
  target += sum(counts .* scores) - dot_product(counts * ones_vector(3), log(exp(scores) * ones_vector(3)));
  theta ~ priors(code, a, b);
}
