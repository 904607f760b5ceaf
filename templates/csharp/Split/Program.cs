await new Split().RunAsync();
