// Extra zeros beside Poisson counts or, if there is a shape, negative binomial ones.
functions {
  #include priors.stanfunctions
}
data {
  int N, K, P;
  matrix[N, K] X;
  vector[N] log_exposure;
  array[N] int count;
  array[P] int code;
  vector[P] a, b, lowest, highest;
}
parameters {
  vector<lower=lowest, upper=highest>[P] theta;  // For the counts, for the zeros, and any shape.
}
model {
  vector[N] eta = X * theta[1:K] + log_exposure;
  vector[N] zi = X * theta[(K + 1):(2 * K)] + log_exposure;
  theta ~ priors(code, a, b);
  for (n in 1:N) {
    real counted = log1m_inv_logit(zi[n])
                   + (P > 2 * K ? neg_binomial_2_log_lpmf(count[n] | eta[n], theta[P])
                      : poisson_log_lpmf(count[n] | eta[n]));
    target += count[n] > 0 ? counted : log_sum_exp(log_inv_logit(zi[n]), counted);
  }
}
