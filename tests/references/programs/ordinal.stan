// m12.4 to m12.7, on the counts of the seven ratings in each distinct row of predictors.
data {
  int N, K, is_monotonic;
  matrix[N, K] X;
  array[N] int education;
  matrix[N, 7] counts;
  real scale;
}
parameters {
  ordered[6] cutpoints;
  vector[K] beta;
  vector[is_monotonic] bE;
  simplex[is_monotonic ? 7 : 1] delta;
}
model {
  vector[N] phi = K > 0 ? X * beta : zeros_vector(N);
  if (is_monotonic) phi += bE[1] * cumulative_sum(append_row(0, delta))[education];
  matrix[N, 6] below = inv_logit(rep_matrix(cutpoints', N) - rep_matrix(phi, 6));
  target += sum(counts .* log(append_col(below, ones_vector(N)) - append_col(zeros_vector(N), below)));
  cutpoints ~ normal(0, 1.5);
  append_row(beta, bE) ~ normal(0, scale);
  target += sum(log(delta));  // Dirichlet(2)
}
